"""What every page needs: the gate, the frame, addresses and errors."""
