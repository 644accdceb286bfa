"""Durability. A store keeps a journal and sorted tables, and knows nothing of delivery."""
