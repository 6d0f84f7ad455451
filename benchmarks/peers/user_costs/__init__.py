"""Jobs that a user writes as Python functions, and the code that runs them in each library."""
