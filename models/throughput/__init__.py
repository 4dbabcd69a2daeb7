"""What loss and a full link cost TCP. `lossprint.formulas` is the public face of this package."""
