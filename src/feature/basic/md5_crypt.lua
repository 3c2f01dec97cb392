-- Hashes a password as `htpasswd` does by default, and hands the result to Envoy's own check as if it were the password.
-- Should this fail, that check finds no credentials. `settings` has the `$magic$salt$` of each user with such a hash.

local band, bor, bxor, bnot, rol, rshift, tobit = bit.band, bit.bor, bit.bxor, bit.bnot, bit.rol, bit.rshift, bit.tobit
local SHIFTS = {[0] = 7, 12, 17, 22, 5, 9, 14, 20, 4, 11, 16, 23, 6, 10, 15, 21}
local SINES = {}
for i = 0, 63 do
  SINES[i] = tobit(math.floor(math.abs(math.sin(i + 1)) * 2 ^ 32))
end

local function bytes(word)
  return string.char(band(word, 255), band(rshift(word, 8), 255), band(rshift(word, 16), 255), rshift(word, 24))
end

local words = {}
local function md5(text)
  text = text .. "\128" .. ("\0"):rep((55 - #text) % 64) .. bytes(#text * 8) .. bytes(0)
  local a0, b0, c0, d0 = 0x67452301, tobit(0xefcdab89), tobit(0x98badcfe), 0x10325476
  for start = 1, #text, 64 do
    for i = 0, 15 do
      local w, x, y, z = text:byte(start + 4 * i, start + 4 * i + 3)
      words[i] = tobit(w + x * 256 + y * 65536 + z * 16777216)
    end
    local a, b, c, d = a0, b0, c0, d0
    for i = 0, 15 do
      a, d, c, b = d, c, b, tobit(b + rol(a + bor(band(b, c), band(bnot(b), d)) + SINES[i] + words[i], SHIFTS[band(i, 3)]))
    end
    for i = 16, 31 do
      local mixed = bor(band(d, b), band(bnot(d), c)) + words[band(5 * i + 1, 15)]
      a, d, c, b = d, c, b, tobit(b + rol(a + mixed + SINES[i], SHIFTS[4 + band(i, 3)]))
    end
    for i = 32, 47 do
      local mixed = bxor(b, c, d) + words[band(3 * i + 5, 15)]
      a, d, c, b = d, c, b, tobit(b + rol(a + mixed + SINES[i], SHIFTS[8 + band(i, 3)]))
    end
    for i = 48, 63 do
      local mixed = bxor(c, bor(b, bnot(d))) + words[band(7 * i, 15)]
      a, d, c, b = d, c, b, tobit(b + rol(a + mixed + SINES[i], SHIFTS[12 + band(i, 3)]))
    end
    a0, b0, c0, d0 = tobit(a0 + a), tobit(b0 + b), tobit(c0 + c), tobit(d0 + d)
  end
  return bytes(a0) .. bytes(b0) .. bytes(c0) .. bytes(d0)
end

local function crypt(password, setting)
  local magic, salt = setting:match("^(%$[^$]+%$)([^$]*)")
  local text = password .. magic .. salt .. md5(password .. salt .. password):rep(16):sub(1, #password)
  local length = #password
  while length > 0 do
    text, length = text .. (length % 2 == 1 and "\0" or password:sub(1, 1)), rshift(length, 1)
  end
  local hash = md5(text)
  for i = 0, 999 do
    local middle = (i % 3 > 0 and salt or "") .. (i % 7 > 0 and password or "")
    hash = md5(i % 2 == 1 and password .. middle .. hash or hash .. middle .. password)
  end
  local digits, printed = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", setting
  for _, group in ipairs({{1, 7, 13}, {2, 8, 14}, {3, 9, 15}, {4, 10, 16}, {5, 11, 6}, {12}}) do
    local value = 0
    for _, position in ipairs(group) do
      value = value * 256 + hash:byte(position)
    end
    for _ = 0, #group do
      printed, value = printed .. digits:sub(value % 64 + 1, value % 64 + 1), rshift(value, 6)
    end
  end
  return printed
end

local function decode(base64)
  local digits, text, value, bits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/", "", 0, 0
  for char in base64:gmatch("[^=]") do
    value, bits = band(value, 0xffff) * 64 + digits:find(char, 1, true) - 1, bits + 6
    if bits >= 8 then
      bits = bits - 8
      text = text .. string.char(band(rshift(value, bits), 255))
    end
  end
  return text
end

function envoy_on_request(call)
  local headers = call:headers()
  headers:remove("x-chancery-password")
  local sent = (headers:get("authorization") or ""):match("^Basic ([%w+/]+=*)$")
  -- `htpasswd` takes no longer name or password than 255 bytes.
  local user, password = decode(sent and #sent < 700 and sent or ""):match("^([^:]*):(.*)$")
  if user and #password < 256 then
    password = settings[user] and crypt(password, settings[user]) or password
    headers:add("x-chancery-password", "Basic " .. call:base64Escape(user .. ":" .. password))
  end
end
