"""Why packets were lost. `features` measures, each module of `causes` judges, and `diagnose` weighs them."""
