"""`python -m lamp_mocap` is the `lamp-mocap` command."""

from .cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
