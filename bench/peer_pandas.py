"""Reads a table with pandas, and prints the seconds that this alone took and the rows."""

import sys
import time

import pandas

if __name__ == "__main__":
    start = time.perf_counter()
    table = pandas.read_csv(sys.argv[1])
    print(time.perf_counter() - start, len(table))
