"""Ways to damage the files that effrob writes."""


def flip(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


DAMAGES = {"empty": lambda _: b"", "cut": lambda content: content[: len(content) // 2], "bit": flip}


def own_files(results):
    files = (file for file in sorted(results.rglob("*")) if file.is_file() and file.stat().st_size)
    return [file for file in files if "logs" not in file.relative_to(results).parts]
