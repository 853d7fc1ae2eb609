"""Pure array functions: free-energy estimators, importance weights and diagnostics."""
