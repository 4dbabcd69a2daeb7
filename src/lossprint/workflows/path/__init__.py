"""The steps of analyzing one path: sorting the inputs, running each analysis, and writing the results."""
