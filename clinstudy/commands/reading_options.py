"""The options that say how a file is to be read."""

from argparse import ArgumentParser, Namespace

from analysis.tables import Reading


def add_reading_options(parser: ArgumentParser) -> None:
    about = "the file's heading for one of our columns, such as prompt=Question; a nested field is a.b.0 (repeatable)"
    parser.add_argument("--column", action="append", default=[], metavar="OURS=THEIRS", help=about)
    parser.add_argument("--sheet", default="", metavar="NAME", help="the workbook's sheet to read")
    parser.add_argument("--encoding", default="", metavar="NAME", help="the text's encoding, such as windows-1252")


def reading_of(args: Namespace) -> Reading:
    return Reading.from_options(args.column, args.sheet, args.encoding)
