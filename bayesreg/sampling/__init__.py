"""The engines that draw from a posterior, and the runner of their chains."""
