# Mininet raises limits of the whole machine as it starts, unless it believes that it already has.


