"""What every model needs: input checks, threads, progress, atomic writes and the saved format."""
