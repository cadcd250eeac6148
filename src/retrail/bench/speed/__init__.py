"""`retrail bench speed`: the time and memory of each command and entry point, beside peers, and under `torchrun`."""
