# As it stands, alerts show in `amtool alert` and go to nobody.
route:
  receiver: operators
  group_by: [alertname, campaign]
receivers:
  - name: operators
    # To be told, add email_configs, slack_configs, pagerduty_configs or the like:
    # webhook_configs:
    #   - url: https://chat.invalid/hook
