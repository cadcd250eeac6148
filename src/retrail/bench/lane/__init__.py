"""The lane benchmark: closed-loop trials, real logs and speed, beside the paper's recipe and Donkey Car."""
