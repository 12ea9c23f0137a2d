"""What touches several areas at once: sealing, closing rating, unsealing, excluding, withdrawing, erasing."""
