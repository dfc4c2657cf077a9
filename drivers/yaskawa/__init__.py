"""What the `nx100` and `motoros` drivers have in common, and what their emulators have in common."""
