# Alerts on lossprint's metrics. Name this file under `rule_files` in prometheus.yml.
groups:
  - name: lossprint
    rules:
      # The limit is 1%. The whole interval must be above it, so a few unlucky packets wake nobody.
      - alert: LossprintLossHigh
        expr: lossprint_loss_ratio and (lossprint_loss_lower_ratio or lossprint_loss_ratio) > 0.01
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.source }} → {{ $labels.destination }} loses {{ $value | humanizePercentage }}
            of its {{ $labels.method }}s' packets

      # For an hour after a change is found, which may be long after it happened.
      - alert: LossprintPathChanged
        expr: >-
          lossprint_last_change_timestamp_seconds > (
            max_over_time(lossprint_last_change_timestamp_seconds[1d] offset 1h)
            or min_over_time(lossprint_last_change_timestamp_seconds[1h])
          )
        labels:
          severity: info
        annotations:
          summary: >-
            The loss of {{ $labels.source }} → {{ $labels.destination }} changed at {{ $value | humanizeTimestamp }}

      - alert: LossprintMeasurementsStale
        expr: time() - lossprint_stale_timestamp_seconds > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            No {{ $labels.method }} of {{ $labels.source }} → {{ $labels.destination }} has succeeded lately.
            `lossprint campaign status` says why

      # The rule above falls silent with the metrics.
      - alert: LossprintMetricsMissing
        expr: >-
          count by (campaign) (last_over_time(lossprint_failures[1d]))
          unless count by (campaign) (lossprint_failures)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The metrics of the campaign {{ $labels.campaign }} have stopped coming
