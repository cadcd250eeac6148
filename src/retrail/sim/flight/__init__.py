"""A quadrotor, the gate courses and buildings that it flies in, and the experts who show it how."""
