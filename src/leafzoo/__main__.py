"""``python -m leafzoo``, which is how torchrun and accelerate launch the command line."""

from leafzoo.cli import main

if __name__ == "__main__":
    main()
