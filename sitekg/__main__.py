from sitekg.cli import main

main()
