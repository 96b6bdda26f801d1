"""A distiller that lists what was asked in a chat, and how it ended."""

from cofferdam.distiller import Chat, Draft, Role, export_distiller


def distill(chat: Chat) -> Draft:
    summary = "The chat ended without an answer."
    body = "## Requests\n\n"
    for message in chat.transcript:
        lines = message.text.strip().splitlines()
        if not lines:
            continue
        if message.role is Role.USER:
            body += f"- {lines[0]}\n"
        else:
            summary = lines[0]
    return Draft(title=chat.name, summary=summary, body=body)


Distiller = export_distiller(distill)
