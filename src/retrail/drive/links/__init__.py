"""One module for each way of reaching a vehicle. Each imports its own middleware."""
