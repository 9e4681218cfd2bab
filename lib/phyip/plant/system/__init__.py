"""The plant itself: its dynamics, controllers, tasks and transitions."""
