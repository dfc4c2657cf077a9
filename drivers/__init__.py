"""One interface to robot controllers, and a package for each kind with its emulator."""
