"""The entry point of the Hugging Face Space."""

from app.cli import main

if __name__ == "__main__":
    main()
