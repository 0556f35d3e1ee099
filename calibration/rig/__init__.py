"""The steps that measure a machine into its rig file. The field page and the commands both use them."""
