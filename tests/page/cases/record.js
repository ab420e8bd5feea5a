import { test } from "node:test";

import { setUp, showsAnswer } from "../support/setup.js";

test("a sub-agent's answer and the agent's own turn are shown", async (t) => {
  const { daemon, openSession } = await setUp(t);
  const answer = { sessionUpdate: "session_message", senderSessionId: "scout", content: [{ type: "text", text: "found it" }] };
  const script = `[[subagent scout [[say ok]]]] [[update ${JSON.stringify(answer)} ]] [[end]] [[wait go]] [[ask make]]`;
  const page = await openSession(await daemon.run("a", script, { approve: "all" }));
  await page.locator(".card", { hasText: "From sub-agent scout" }).getByText("found it").waitFor();

  await daemon.touch("go");
  await page.getByText("The agent began this turn by itself.").waitFor();
  await showsAnswer(page, "make: yes");
});
