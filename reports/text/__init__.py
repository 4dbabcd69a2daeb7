"""The sentences that users read about results. Each function words figures that another layer found."""
