"""python -m foldwise"""

from foldwise._cli.app import main

if __name__ == "__main__":
    raise SystemExit(main())
