#!/usr/bin/env python
from clinstudy.cli import main

if __name__ == "__main__":
    main()
