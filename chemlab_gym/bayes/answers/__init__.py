"""The best answer under a posterior, and what an answer is expected to earn."""
