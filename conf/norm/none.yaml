# No normalisation
name: none
