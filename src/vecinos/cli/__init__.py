"""The command line: options and printing. Heavy libraries load only once a command runs."""
