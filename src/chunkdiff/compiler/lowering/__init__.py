"""From a graph of nodes to the executor's words: simplify, lower to loops, schedule, place, encode."""
