from tagwarden.commands.app import main

main()
