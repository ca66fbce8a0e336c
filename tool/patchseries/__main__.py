from patchseries.main import main

main()
