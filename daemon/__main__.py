import sys

from motiond.daemon.cli import main

sys.exit(main())
