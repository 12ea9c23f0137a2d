"""Types into a workbook in LibreOffice, key by key, through LibreOfficeKit.

    python keyboard.py PROGRAM_FOLDER IN.xlsx OUT.xlsx F2=A F4=Tie ...

It runs as a program of its own, because LibreOffice takes over the process that loads it.
"""

import ctypes
import json
import os
import queue
import sys
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int, c_void_p
from pathlib import Path

# Places in LibreOfficeKit's tables of functions, and its numbers for keys and events.
LOAD = 2
SAVE_AS, START_VIEW, LISTEN, KEY, COMMAND = 2, 13, 14, 15, 17
ENTER, CELL_ADDRESS = 1280, 34
Listener = CFUNCTYPE(None, c_int, c_char_p, c_void_p)


def method(handle, place, returns, *takes):
    table = ctypes.cast(handle, POINTER(POINTER(c_void_p)))[0]
    function = CFUNCTYPE(returns, c_void_p, *takes)(table[place])
    return lambda *arguments: function(handle, *arguments)


def main(program, source, target, *entries):
    library = ctypes.CDLL(str(Path(program, "libmergedlo.so")))
    library.libreofficekit_hook_2.restype = c_void_p
    profile = Path(target).with_name("profile").as_uri()
    office = library.libreofficekit_hook_2(program.encode(), profile.encode())
    book = method(office, LOAD, c_void_p, c_char_p)(Path(source).as_uri().encode())
    addresses = queue.Queue()
    listener = Listener(lambda event, text, _: addresses.put(text.decode()) if event == CELL_ADDRESS else None)
    method(book, START_VIEW, None, c_char_p)(b"")
    method(book, LISTEN, None, Listener, c_void_p)(listener, None)
    key = method(book, KEY, None, c_int, c_int, c_int)
    command = method(book, COMMAND, None, c_char_p, c_char_p, c_bool)

    def wait_for(wanted):
        while not wanted(addresses.get(timeout=120)):
            pass

    def go_to(cell):
        place = {"ToPoint": {"type": "string", "value": f"$Ratings.{cell}"}}
        command(b".uno:GoToCell", json.dumps(place).encode(), False)
        wait_for(lambda address: address == cell)

    for cell, text in (entry.split("=") for entry in entries):
        go_to("B1")
        go_to(cell)
        for character, code in [*((ord(letter), 0) for letter in text), (13, ENTER)]:
            key(0, character, code)
            key(1, character, code)
        wait_for(lambda address, left=cell: address != left)
    saved = method(book, SAVE_AS, c_int, c_char_p, c_char_p, c_char_p)(Path(target).as_uri().encode(), b"xlsx", None)
    os._exit(0 if saved else 1)  # LibreOffice's threads would keep an ordinary exit waiting.


if __name__ == "__main__":
    main(*sys.argv[1:])
