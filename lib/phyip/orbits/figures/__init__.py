"""The figures of the orbit chapters. Each function returns one."""
