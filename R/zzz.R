# Run once, when the package is built. This file is read last, so every method exists by now.
give_way_to_scripts(environment())
define_full_names(environment())
