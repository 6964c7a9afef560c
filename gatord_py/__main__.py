from gatord_py.cli.main import main

main()
