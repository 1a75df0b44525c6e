from vecinos.cli.app import main

main()
