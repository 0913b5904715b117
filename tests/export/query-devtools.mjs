// node query-devtools.mjs PACKAGE TRACE: prints what Chrome DevTools' trace engine, which is in the directory
// PACKAGE, makes of TRACE. Times are in nanoseconds.
import fs from 'node:fs';

const [engine, trace] = process.argv.slice(2);
await import(`${engine}/analyze-trace.mjs`);  // for its polyfills
const Trace = await import(`${engine}/models/trace/trace.js`);

const events = JSON.parse(fs.readFileSync(trace, 'utf8')).traceEvents;
const model = Trace.TraceModel.Model.createWithAllHandlers();
await model.parse(events);

const ns = us => Math.round(us * 1000);
const zones = [];
for (const process of model.parsedTrace().data.Renderer.processes.values()) {
  for (const thread of process.threads.values()) {
    const add = ({entry, depth, children}) => {
      if (entry.ph === 'X')
        zones.push([thread.name, entry.name, depth, ns(entry.ts), ns(entry.dur)]);
      children.forEach(add);
    };
    thread.tree?.roots.forEach(add);
  }
}

const pairs = Trace.Helpers.Trace.createMatchedSortedSyntheticEvents(events.filter(e => 'be'.includes(e.ph)));
console.log(JSON.stringify({zones, pairs: pairs.map(pair => [pair.name, ns(pair.ts), ns(pair.dur)])}));
