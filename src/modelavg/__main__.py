"""`python -m modelavg`."""

from modelavg.cli import main

if __name__ == "__main__":
    main()
