from n2d3_core.cli import main

main()
