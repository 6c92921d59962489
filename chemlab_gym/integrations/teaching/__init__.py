"""The reference agent as a teacher: its moves, and its reasons for them in words."""
