"""A subprocess that makes one call through claude-agent-sdk, with JSON on stdin and stdout.

It is a process of its own because the SDK hands its whole environment to Claude Code, where an API
key would win over the subscription.
"""

import asyncio
import json
import sys
import time
from typing import Any

import claude_agent_sdk as sdk

from afterword.inference.protocols import Completion

_STATUSES = {"authentication_failed": 401, "billing_error": 402, "rate_limit": 429}


async def call(model: str, system: str, prompt: str) -> dict[str, Any]:
    options = sdk.ClaudeAgentOptions(
        model=model,
        system_prompt=system,
        tools=[],
        strict_mcp_config=True,
        setting_sources=[],
        # Otherwise "@/etc/passwd" in a transcript would attach that file.
        verbatim_prompts=True,
        max_turns=1,
        extra_args={"no-session-persistence": None},
    )
    status, seconds = None, None
    async with sdk.ClaudeSDKClient(options) as client:
        await client.query(prompt)
        async for message in client.receive_response():
            if isinstance(message, sdk.RateLimitEvent):
                limit = message.rate_limit_info
                if limit.status == "rejected" and limit.resets_at:
                    seconds = limit.resets_at - time.time()
            elif isinstance(message, sdk.AssistantMessage) and message.error:
                if str(message.error) == "max_output_tokens":
                    return {"completion": Completion("", truncated=True)}
                status = _STATUSES.get(message.error)
            elif isinstance(message, sdk.ResultMessage):
                if not message.is_error:
                    return {"completion": _completion(message)}
                status = status or message.api_error_status
    return {"status": status, "seconds": seconds}


def _completion(result: sdk.ResultMessage) -> Completion:
    usage = result.usage or {}
    input_counts = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return Completion(
        result.result or "",
        truncated=result.stop_reason == "max_tokens",
        input_tokens=sum(usage.get(name) or 0 for name in input_counts),
        output_tokens=usage.get("output_tokens") or 0,
    )


if __name__ == "__main__":
    print(json.dumps(asyncio.run(call(**json.load(sys.stdin)))))
