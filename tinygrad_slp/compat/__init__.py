"""What lets a PyTorch script run: its keywords and devices, and errors for what is left out."""
