from patchseries.cli.main import main

main()
