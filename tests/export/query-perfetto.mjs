// node query-perfetto.mjs ENGINE TRACE SQL…: loads TRACE into Perfetto's own trace processor, whose WebAssembly
// build is in the directory ENGINE. Each query gives one cell of JSON, and this prints the list of them.
import fs from 'node:fs';
import vm from 'node:vm';

const [engine, trace, ...queries] = process.argv.slice(2);

// Of trace_processor.proto.
const APPEND = 1, FINALIZE = 2, QUERY = 3;
const REQUEST = 2, TRACE_DATA = 101, QUERY_ARGS = 103, APPEND_RESULT = 201, QUERY_RESULT = 203;

const varint = n => n < 128 ? [n] : [n % 128 + 128, ...varint(Math.floor(n / 128))];
const field = (id, bytes) => Buffer.concat([Buffer.from([...varint(id * 8 + 2), ...varint(bytes.length)]), bytes]);

function decode(bytes) {
  const fields = {};
  let at = 0;
  const number = () => bytes[at] < 128 ? bytes[at++] : bytes[at++] - 128 + 128 * number();

  while (at < bytes.length) {
    const tag = number(), value = number();
    fields[tag >> 3] = tag % 8 === 2 ? bytes.subarray(at, at += value) : value;
  }
  return fields;
}

// The bundle expects to be a browser's worker, and is ready once its promises have settled.
class XMLHttpRequest {
  response = fs.readFileSync(`${engine}/trace_processor.wasm`);
  open() {}
  send() {}
}
Object.assign(globalThis, {self: globalThis, location: {href: ''}, importScripts() {}, XMLHttpRequest});
console.log = console.error;
vm.runInThisContext(fs.readFileSync(`${engine}/engine_bundle.js`, 'utf8'));
await new Promise(setImmediate);

let replies;
const port = {postMessage: bytes => replies.push(Buffer.from(bytes))};
globalThis.onmessage({data: port});

function call(method, argument = Buffer.alloc(0)) {
  replies = [];
  port.onmessage({data: field(1, Buffer.concat([Buffer.from([REQUEST * 8, method]), argument]))});
  return decode(decode(Buffer.concat(replies))[1]);
}

function ask(sql) {
  const {2: error, 3: batch} = decode(call(QUERY, field(QUERY_ARGS, field(1, Buffer.from(sql))))[QUERY_RESULT]);
  if (error?.length)
    throw new Error(error);
  return JSON.parse(decode(batch)[5].subarray(0, -1));
}

// The engine rejects a message above 64 MiB.
const file = fs.openSync(trace), chunk = Buffer.alloc(8 << 20);
for (let size; (size = fs.readSync(file, chunk)) > 0;) {
  const {2: refusal} = decode(call(APPEND, field(TRACE_DATA, chunk.subarray(0, size)))[APPEND_RESULT]);
  if (refusal?.length)
    throw new Error(refusal);
}
call(FINALIZE);
process.stdout.write(JSON.stringify(queries.map(ask)));
