// A made-up conversation for `pleat demo`: a long move of a shop's services, with a rule and an id near its start.
import { HEADINGS } from "../compaction/summary/prompts.js";
import type { Part } from "./meter.js";

export const DEMO_SYSTEM = "You help an engineer move an online shop to a new cluster.";
export const DEMO_RULE = "Never restart the payment service during business hours.";
export const DEMO_TICKET = "OPS-48213";

const SERVICES = `search basket catalogue reviews images mail invoices stock shipping returns accounts coupons
  wishlist ratings sitemap banners tracking refunds loyalty currency addresses newsletter warehouse suppliers`.split(
  /\s+/,
);
const STEPS = [
  [
    "What does the %s service depend on?",
    "It reads from one database and two queues, and three other services call it",
  ],
  ["How much traffic does the %s service get?", "Its load peaks around noon and falls to a tenth of that overnight"],
  [
    "Draft a plan to move the %s service.",
    "Run both copies side by side, mirror a share of the traffic, and compare the answers",
  ],
  [
    "What could go wrong with the %s service?",
    "Its cache starts cold, so the first minutes will be slow unless it is warmed first",
  ],
  [
    "Is the %s service ready to switch over?",
    "Its checks are green, and the old copy can stay up for a week as a way back",
  ],
] as const;

const DETAIL =
  "I went through its configuration, its dashboards and last month's incidents, and found nothing that blocks the move. " +
  "The timeouts are generous, the retries back off as they should, and the health check looks at the database as well as the process. " +
  "Before the next step I would tell the team that owns it, write down how to undo the change, and pick a quiet hour for it.";

export const DEMO_TURNS: readonly { question: string; answer: string }[] = [
  {
    question: "We are moving the shop to the new cluster, one service at a time.",
    answer: "Good. Tell me what to keep in mind, and we will take them in turn.",
  },
  { question: `The change ticket is ${DEMO_TICKET}. ${DEMO_RULE}`, answer: "Noted." },
  { question: "By the way, my colleague Ines signs off every switch-over.", answer: "Then we will ask her each time." },
  ...SERVICES.flatMap((service) =>
    STEPS.map(([question, finding]) => ({
      question: question.replace("%s", service),
      answer: `${finding}. ${DETAIL}`,
    })),
  ),
  { question: "Who has to sign off the last switch-over?", answer: "Ines does." },
];

/** Names the services that the prompt mentions, the previous summary's included. */
export function demoSummary(prompt: readonly Part[]): string {
  const text = prompt.map((part) => part.text).join("\n");
  const [decisions, ...others] = Object.keys(HEADINGS).map((heading) => `## ${heading}`);
  const covered = SERVICES.filter((service) => text.includes(service));
  return [decisions, `- (scripted) Looked at these services: ${covered.join(", ")}.`, ...others].join("\n");
}
