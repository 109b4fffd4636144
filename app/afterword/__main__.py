from afterword.cli.main import main

main()
