from roboarc.cli import main

main(prog_name="roboarc")
