from clinstudy.cli import main

main()
