"""Exports and restores over HTTP."""


async def exported(api, **query):
    return (await api.http.get("/api/export", params=query)).raise_for_status().content


async def restored(api, file, status=200, **query):
    reply = await api.http.post("/api/restore", content=file, params=query)
    assert reply.status_code == status, reply.text
    return reply.json()
