"""What a primitive means in each mode: forward, taped (for reverse mode and plans), and recorded."""
